clserve_layer(
  SOURCES absence.c answer_cache.c base.c bootstrap.c channel.c daemons.c devices.c login.c
          parking.c redial.c rejoin.c resume.c settings.c tokens.c transport.c transport_ssh.c
          transport_tls.c url_list.c
  USES protocol/wire)
target_include_directories(client-link PUBLIC ${PROJECT_SOURCE_DIR}/client/include)

# bootstrap.sh as one line of text.
file(READ bootstrap.sh script)
string(REGEX REPLACE "(^|\n)#[^\n]*" "" script "${script}")
string(REGEX REPLACE "[ \n]*\n[ \n]*" " " script "${script}")
string(REPLACE "\"" "\\\"" script "${script}")
file(CONFIGURE OUTPUT bootstrap_script.h CONTENT "#define BOOTSTRAP_SCRIPT \"@script@\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bootstrap.sh)
target_include_directories(client-link PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
