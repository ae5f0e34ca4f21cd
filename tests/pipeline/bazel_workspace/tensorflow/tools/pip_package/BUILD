genrule(
    name = "extension",
    srcs = ["extension.c"],
    outs = ["extension.so", "libcudart.so.11.0", "libhelper.so"],
    cmd = """
        test "$$(ls /sys/class/net/*/address | grep -c eth)" = 0
        echo 'int cudaStandIn(void) { return 1; }' |
            /usr/bin/gcc -shared -fPIC -xc - -Wl,-soname,libcudart.so.11.0 -o $(location libcudart.so.11.0)
        echo 'int helper(void) { return 2; }' |
            /usr/bin/gcc -shared -fPIC -xc - -Wl,-soname,libhelper.so -o $(location libhelper.so)
        /usr/bin/gcc -shared -fPIC -DARCHS=\\"$$ARCHS\\" -idirafter $$(echo /opt/python/include/python3.*) $< \
            $(location libcudart.so.11.0) $(location libhelper.so) -Wl,-rpath,/work/src/$(RULEDIR) \
            -o $(location extension.so)
    """,
)

# Not an sh_binary, which would make Bazel download its C++ rules.
genrule(
    name = "script",
    srcs = [
        "build_pip_package.sh",
        ":extension",
    ],
    outs = ["build_pip_package"],
    cmd = "cp $(location build_pip_package.sh) $@",
    executable = True,
)
