# The library for firmware. It needs nothing else of this build, so a project can use it with:
#
#   include(path/to/trefoil/cmake/trefoil_micro.cmake)
#   target_link_libraries(firmware PRIVATE trefoil::micro)
#
# Its Status and TensorInfo differ from the host library's, so one program cannot link both.
include_guard(GLOBAL)

function(trefoil_add_micro_library root)
  set(layers core ops reference micro audio)
  list(TRANSFORM layers REPLACE ".+" "${root}/src/\\0/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${layers})

  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set(CMAKE_UNITY_BUILD ON)
  endif()
  add_library(trefoil_micro STATIC EXCLUDE_FROM_ALL ${sources})
  add_library(trefoil::micro ALIAS trefoil_micro)
  set_target_properties(trefoil_micro PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_compile_features(trefoil_micro PUBLIC cxx_std_17)
  target_compile_definitions(trefoil_micro PUBLIC TREFOIL_FREESTANDING)
  target_include_directories(trefoil_micro PUBLIC ${root}/include PRIVATE ${root}/src)
  # Tables and multipliers must not depend on whether a target fuses float operations, or the firmware uses -Ofast.
  target_compile_options(trefoil_micro PRIVATE -fno-fast-math -ffp-contract=off -fno-exceptions -fno-rtti
    -ffunction-sections -fdata-sections "$<$<CXX_COMPILER_ID:GNU>:-Wno-psabi;-Wno-subobject-linkage>")
  # Firmware is often built for size, which would keep the tuned kernels' sums out of registers.
  set_source_files_properties(${root}/src/micro/unpacked_layers.cpp PROPERTIES
    COMPILE_OPTIONS $<$<CONFIG:MinSizeRel>:-O2> SKIP_UNITY_BUILD_INCLUSION ON)
  # Compilers join neighbouring bytes into words at any address, which faults in some RAM. Layers are partly templates,
  # so the user's files need this too.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|ARM|cortex)" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
    target_compile_options(trefoil_micro PUBLIC -mno-unaligned-access)
  endif()
  # This is what drops the operators that a program does not name.
  target_link_options(trefoil_micro INTERFACE $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
endfunction()

trefoil_add_micro_library(${CMAKE_CURRENT_LIST_DIR}/..)
