// A kernel of a loaded module.
#ifndef SIMGPU_DRIVER_MODULES_H_
#define SIMGPU_DRIVER_MODULES_H_

// Only its name is kept, for a launch to give when it aborts.
struct CUfunc_st {
  const char* name;
};

#endif  // SIMGPU_DRIVER_MODULES_H_
