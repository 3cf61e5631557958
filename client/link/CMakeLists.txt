clserve_layer(
  SOURCES answer_cache.c base.c channel.c daemons.c devices.c login.c parking.c redial.c resume.c
          settings.c tokens.c transport.c transport_ssh.c transport_tls.c url_list.c
  USES protocol/wire)
target_include_directories(client-link PUBLIC ${PROJECT_SOURCE_DIR}/client/include)
