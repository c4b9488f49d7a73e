# A user's project: builds the program PROGRAM against an installed Trefoil. scripts/test drives it.
cmake_minimum_required(VERSION 3.22)
project(trefoil_user LANGUAGES CXX)

find_package(trefoil REQUIRED)
add_executable(program ${PROGRAM})
target_link_libraries(program PRIVATE trefoil::trefoil)
target_compile_options(program PRIVATE -Wall -Wextra -Werror)
