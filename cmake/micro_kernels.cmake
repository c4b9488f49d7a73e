# The micro-kernels of this architecture. A file's name ends in the extension that it needs, and only that file is
# compiled for it; src/cpu/processor.cpp decides at run time which may be called.
function(trefoil_add_micro_kernels pattern)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${pattern})
  target_sources(trefoil_micro_kernels_objects PRIVATE ${files})
  set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS "-O2;${never_allocates};${ARGN}")
endfunction()

trefoil_add_objects(trefoil micro_kernels FILES src/cpu/kernels/wide.cpp)
set_target_properties(trefoil_micro_kernels_objects PROPERTIES UNITY_BUILD OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  # By default GCC allocates registers for a loop that has some to spare along with the code around it, and may then
  # keep the loop's sums on the stack.
  target_compile_options(trefoil_micro_kernels_objects PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fira-region=all>)
  trefoil_add_micro_kernels(src/cpu/x86/*_avx2.cpp -mavx2 -mfma -mf16c)
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-mavxvnni TREFOIL_COMPILER_HAS_AVXVNNI)
  if(TREFOIL_COMPILER_HAS_AVXVNNI)
    trefoil_add_micro_kernels(src/cpu/x86/*_avxvnni.cpp -mavx2 -mfma -mf16c -mavxvnni)
  else()
    message(WARNING "The AVX-VNNI kernels are left out, as they need GCC 11 or Clang 12. Processors that have AVX-VNNI "
      "but not AVX-512 will run 8-bit layers more slowly, in AVX2.")
    add_compile_definitions(TREFOIL_WITHOUT_AVXVNNI)
  endif()
  trefoil_add_micro_kernels(src/cpu/x86/*_avx512.cpp -mfma -mf16c -mavx512vl -mavx512bw)
  trefoil_add_micro_kernels(src/cpu/x86/*_vbmi.cpp -mfma -mf16c -mavx512vl -mavx512bw -mavx512vbmi)
  trefoil_add_micro_kernels(src/cpu/x86/*_vnni.cpp -mfma -mf16c -mavx512vl -mavx512bw -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  trefoil_add_micro_kernels(neon/*_neon.cpp)
  trefoil_add_micro_kernels(neon/*_a64.cpp)
  trefoil_add_micro_kernels(neon/*_dot.cpp -march=armv8.2-a+dotprod)
  trefoil_add_micro_kernels(neon/*_fp16.cpp -march=armv8.2-a+fp16)
  trefoil_add_micro_kernels(neon/*_i8mm.cpp -march=armv8.2-a+dotprod+i8mm)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  # ARMv7's NEON flushes subnormals to zero, so GCC uses it for float operators only when allowed to be unsafe. The
  # liberties that come with that flag are taken back.
  set(gcc_only -mfp16-format=ieee -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros)
  trefoil_add_micro_kernels(neon/*_neon.cpp -mfpu=neon-vfpv4 "$<$<CXX_COMPILER_ID:GNU>:${gcc_only}>")
endif()
