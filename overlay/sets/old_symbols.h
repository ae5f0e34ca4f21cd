// The toolchain's libraries have newer versions of these functions, which would
// keep a wheel from loading on the oldest systems that its tag promises.
__asm__(".symver memcpy, memcpy@GLIBC_2.2.5");
__asm__(
    ".symver _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE,"
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE@GLIBCXX_3.4.11");
