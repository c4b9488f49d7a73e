# This folder is part of Trefoil's build with TREFOIL_BUILD_JNI, and also builds by itself against an installed Trefoil.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.24)
  project(trefoil_java LANGUAGES CXX)
  find_package(trefoil REQUIRED)
endif()

add_library(trefoil_jni SHARED jni.cpp)
set_target_properties(trefoil_jni PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(trefoil_jni PRIVATE trefoil::trefoil)
# The library is inside this one, and only the entry points for Java are seen.
target_link_options(trefoil_jni PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,max-page-size=16384)

# The NDK has jni.h, and Gradle compiles the classes.
if(NOT ANDROID)
  find_package(Java REQUIRED COMPONENTS Development)
  find_package(JNI REQUIRED COMPONENTS JVM)
  target_include_directories(trefoil_jni SYSTEM PRIVATE ${JAVA_INCLUDE_PATH} ${JAVA_INCLUDE_PATH2})
  include(UseJava)
  file(GLOB classes CONFIGURE_DEPENDS trefoil/*.java)
  set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:all,-options)
  add_jar(trefoil_jar ${classes} OUTPUT_NAME trefoil)
endif()
