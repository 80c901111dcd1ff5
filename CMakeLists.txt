cmake_minimum_required(VERSION 3.20)
project(ukern LANGUAGES C)

set(UKERN_GENERATED "" CACHE PATH "Output of the generator; if empty, the build runs it")
set(UKERN_INCLUDES "" CACHE STRING "Python's header folders, when cross-compiling")
set(UKERN_SKIP "$ENV{UKERN_SKIP}" CACHE STRING "A regular expression for ISAs to leave out, for a quicker build")

find_package(Python REQUIRED COMPONENTS Interpreter NumPy)
find_package(Threads REQUIRED)
if(NOT UKERN_INCLUDES)
  set(UKERN_INCLUDES ${Python_INCLUDE_DIRS})
endif()

if(NOT UKERN_GENERATED)
  set(UKERN_GENERATED ${CMAKE_BINARY_DIR}/generated)
  execute_process(COMMAND ${Python_EXECUTABLE} -m generator --output ${UKERN_GENERATED}
                  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()
include(${UKERN_GENERATED}/units/units.cmake)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE -O2)
add_compile_options(-Wall -Wextra -ffp-contract=off)
# Where a short loop lies in its cache line moves its time by up to a fifth. With this, that depends
# on its own function alone, not on the length of all the code before it.
add_compile_options(-falign-functions=64)

set(headers ${UKERN_GENERATED}/src/signatures.h)
foreach(name cpu table driver program timing python/ndarray python/general python/hot_calls)
  list(APPEND headers ${CMAKE_SOURCE_DIR}/runtime/${name}.h)
endforeach()
file(GLOB drivers CONFIGURE_DEPENDS runtime/drivers/*.h)
list(APPEND headers ${drivers})
set(emit_binding ${CMAKE_SOURCE_DIR}/runtime/python/emit_binding.py)
add_custom_command(OUTPUT binding.c DEPENDS ${emit_binding} ${headers}
                   COMMAND ${Python_EXECUTABLE} ${emit_binding} binding.c ${headers})
set_source_files_properties(binding.c PROPERTIES COMPILE_OPTIONS "-w")

file(GLOB runtime CONFIGURE_DEPENDS runtime/*.c runtime/drivers/*.c runtime/python/*.c)
set_source_files_properties(${runtime} PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE=1)
add_library(_native MODULE binding.c ${runtime})
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX ".abi3.so")
target_include_directories(_native PRIVATE runtime runtime/drivers runtime/python ${UKERN_GENERATED}/src ${UKERN_GENERATED}/lists)
target_include_directories(_native SYSTEM PRIVATE ${UKERN_INCLUDES} ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(_native PRIVATE Threads::Threads m)
if(APPLE)
  target_link_options(_native PRIVATE -undefined dynamic_lookup)
else()
  target_link_options(_native PRIVATE -Wl,-Bsymbolic)
endif()

include(CheckCSourceCompiles)
include(CheckSymbolExists)
set(CMAKE_REQUIRED_QUIET ON)

# The compiler's target, which need not be the machine that it runs on.
check_symbol_exists(__x86_64__ "" targets_x86)
check_symbol_exists(__aarch64__ "" targets_arm)
set(targets_any ON)

# A free-threaded Python has no stable ABI, which cffi cannot see before it includes Python's headers.
set(CMAKE_REQUIRED_INCLUDES ${UKERN_INCLUDES})
check_symbol_exists(Py_GIL_DISABLED pyconfig.h free_threaded)
if(free_threaded)
  set_property(SOURCE binding.c PROPERTY COMPILE_DEFINITIONS _CFFI_NO_LIMITED_API)
  if(SKBUILD)
    set_target_properties(_native PROPERTIES SUFFIX ".${SKBUILD_SOABI}.so")
  endif()
endif()

set(CMAKE_REQUIRED_INCLUDES ${UKERN_GENERATED}/src)
set(CMAKE_REQUIRED_LIBRARIES m)
set(built_isas "")
foreach(isa ${UKERN_ISAS})
  set(built 0)
  if(targets_${UKERN_ARCH_${isa}} AND NOT (UKERN_SKIP AND isa MATCHES "${UKERN_SKIP}"))
    # With UK_INLINE empty the whole vocabulary is emitted, which tries the assembler too.
    list(JOIN UKERN_FLAGS_${isa} " " CMAKE_REQUIRED_FLAGS)
    check_c_source_compiles("#undef UK_INLINE\n#define UK_INLINE\n#include \"isa_${isa}.h\"\nint main(void) { return 0; }" compiles_${isa})
    if(compiles_${isa})
      set(built 1)
      list(TRANSFORM UKERN_UNITS_${isa} PREPEND ${UKERN_GENERATED}/units/ OUTPUT_VARIABLE units)
      set_source_files_properties(${units} PROPERTIES COMPILE_OPTIONS "${UKERN_FLAGS_${isa}};-fvisibility=hidden")
      target_sources(_native PRIVATE ${units})
    else()
      unset(compiles_${isa} CACHE)
      message(NOTICE "ukern: skipping the ${isa} kernels, which this compiler or assembler cannot build")
    endif()
  endif()
  list(APPEND built_isas UK_BUILT_${isa}=${built})
endforeach()
set_source_files_properties(runtime/table.c PROPERTIES COMPILE_DEFINITIONS "${built_isas}")

install(TARGETS _native DESTINATION ukern)
if(SKBUILD)
  # The C that `ukern export` hands out.
  install(DIRECTORY ${UKERN_GENERATED}/src/ runtime/ DESTINATION ukern/export/kernels PATTERN python EXCLUDE)
endif()
