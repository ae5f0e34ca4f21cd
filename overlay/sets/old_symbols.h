// The toolchain's libstdc++ has a newer version of this function, which would
// keep the wheel from loading on the systems that its tag promises.
__asm__(
    ".symver _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE,"
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE@GLIBCXX_3.4.11");
