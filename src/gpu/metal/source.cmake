# Writes the kernels as one file of Metal, and that file as a C array.
#   cmake -DROOT=<the project> -DOUT=<a folder> -P source.cmake
#
# It starts from kernels.metal and pastes in what that includes. Metal wants an address space on
# every pointer, so those of the C headers each get one: `thread` for array parameters and for the
# types below, and `device` for casts and all else. TKS_PRIVATE and TKS_STORED overrule that. Every
# line keeps its file and number, so a compiler's messages name the header.
cmake_minimum_required(VERSION 3.24)

set(private_types machine heap cursor walker task running_grammar progress cache_key sieve query
  device_view device_grammar raw values)

# Of these headers, which are the host's, only the enums and the structs below are taken.
set(host_headers toksieve/toksieve.h toksieve/device.h decode/beams.h)
set(host_structs logit_rows mask_rows logit_bias device_buffers device_beam_buffers beam_link)

function(add_address_spaces text result)
  set(type "tks_[a-z0-9_]+|u?int[0-9]+_t|char|void|float|bool|type")
  list(JOIN private_types "|" private)
  string(REGEX REPLACE "([^a-z0-9_])(${type}) \\*([^ /])" "\\1device \\2 *\\3" text "${text}")
  string(REPLACE " *const *" " *const device *" text "${text}")
  string(REGEX REPLACE "device (tks_(${private}) \\*[^)])" "thread \\1" text "${text}")
  string(REGEX REPLACE "([(,][ \n]*(const )?)((${type}) [a-z_]+\\[)" "\\1thread \\3" text "${text}")
  string(REGEX REPLACE "TKS_PRIVATE (device|thread) " "thread " text "${text}")
  string(REGEX REPLACE "TKS_STORED (device|thread) " "device " text "${text}")
  string(REGEX REPLACE "([^a-z_])half([^a-z_])" "\\1half_\\2" text "${text}") # a type in Metal
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(keep_host_types text result)
  list(JOIN host_structs "|" structs)
  string(REGEX REPLACE "/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "" text "${text}")
  string(REPLACE ";" "@" text "${text}")
  string(REGEX MATCHALL
    "\n((typedef )?enum [^}]*}[^@]*@|typedef struct tks_(${structs}) {[^}]*}[^@]*@|#include <toksieve[^\n]*|#define TKS_[A-Z_]+ [0-9(][^\n]*)"
    parts "${text}")
  list(JOIN parts "" text)
  string(REPLACE "@" ";" text "${text}\n")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(paste name result)
  set(${result} "" PARENT_SCOPE)
  get_property(pasted GLOBAL PROPERTY pasted)
  set(path ${ROOT}/src/${name})
  if(name MATCHES "^toksieve/")
    set(path ${ROOT}/include/${name})
  endif()
  if(path IN_LIST pasted)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY pasted ${path})
  file(READ ${path} rest)
  if(name IN_LIST host_headers)
    keep_host_types("${rest}" rest)
  endif()
  if(name MATCHES "\\.h$")
    string(REGEX REPLACE "#include <std[a-z]+\\.h>" "" rest "${rest}")
    add_address_spaces("${rest}" rest)
  endif()

  set(text "#line 1 \"${name}\"\n")
  set(line 1)
  while(rest MATCHES "#include [\"<]([a-z_/]+\\.(h|metal))[\">]\n")
    set(included ${CMAKE_MATCH_1})
    string(LENGTH "${CMAKE_MATCH_0}" length)
    string(FIND "${rest}" "${CMAKE_MATCH_0}" at)
    string(SUBSTRING "${rest}" 0 ${at} before)
    math(EXPR at "${at} + ${length}")
    string(SUBSTRING "${rest}" ${at} -1 rest)
    string(REGEX REPLACE "[^\n]" "" breaks "${before}")
    string(LENGTH "${breaks}" breaks)
    math(EXPR line "${line} + ${breaks} + 1")
    paste(${included} inner)
    string(APPEND text "${before}${inner}#line ${line} \"${name}\"\n")
  endwhile()
  set(${result} "${text}${rest}" PARENT_SCOPE)
endfunction()

paste(gpu/metal/kernels.metal source)
file(WRITE ${OUT}/toksieve.metal "${source}")

string(HEX "${source}" bytes)
string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE ${OUT}/source.c "const unsigned char tks_metal_source[] = {\n${bytes}0};\n")

get_property(pasted GLOBAL PROPERTY pasted)
list(TRANSFORM pasted REPLACE " " "\\\\ ")
list(JOIN pasted " " pasted)
string(REPLACE " " "\\ " target ${OUT}/toksieve.metal)
file(WRITE ${OUT}/source.d "${target}: ${pasted}\n")
