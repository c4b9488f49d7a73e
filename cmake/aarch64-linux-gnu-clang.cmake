# The Android NDK's compiler and linker, with the libraries of Debian's cross GCC.
include(${CMAKE_CURRENT_LIST_DIR}/aarch64-linux-gnu.cmake)
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)
# Many instances of a template compile to the same code, which this linker can fold into one.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -Wl,--icf=safe")
endforeach()
# A relocation takes 24 bytes unless it is packed. Loading packed ones needs glibc 2.36, which these libraries are.
string(APPEND CMAKE_SHARED_LINKER_FLAGS_INIT " -Wl,-z,pack-relative-relocs")
