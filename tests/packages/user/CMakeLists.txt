# A user's project. It builds each of PROGRAMS against an installed Trefoil, or against the git repository REPOSITORY.
cmake_minimum_required(VERSION 3.22)
project(trefoil_user LANGUAGES C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(trefoil GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(trefoil)
else()
  find_package(trefoil 0.1 REQUIRED)
endif()

set(LIBRARY trefoil::trefoil CACHE STRING "Which of Trefoil's targets to link")
foreach(source IN LISTS PROGRAMS)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${LIBRARY})
endforeach()
