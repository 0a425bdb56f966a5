cmake_minimum_required(VERSION 3.24)
project(toksieve VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Threads REQUIRED)

# Fused multiply-adds would round differently from one machine to the next, and change tokens.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wconversion;-ffp-contract=off>")

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c)
add_library(toksieve_objects OBJECT ${sources})
target_include_directories(toksieve_objects PUBLIC include PRIVATE src)

add_library(toksieve_static STATIC $<TARGET_OBJECTS:toksieve_objects>)
set_target_properties(toksieve_static PROPERTIES OUTPUT_NAME toksieve)
target_include_directories(toksieve_static PUBLIC include)
target_link_libraries(toksieve_static PUBLIC Threads::Threads m)
