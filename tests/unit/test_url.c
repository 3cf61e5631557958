/* Parsing URLs. Nothing here connects to one. */
#include "protocol/transport/url.h"
#include "unit.h"

static struct url url;

static void hosts_ports_and_users_are_taken_apart(void **state) {
    const struct {
        const char *text;
        unsigned scheme;
        const char *user, *host, *port;
    } cases[] = {{"tcp://127.0.0.1:1", URL_TCP, "", "127.0.0.1", "1"},
                 {"tcp://gpu.example", URL_TCP, "", "gpu.example", "7420"},
                 {"tls://[::1]/", URL_TLS, "", "::1", "7421"},
                 {"tcp://[fe80::1%lo]:65535", URL_TCP, "", "fe80::1%lo", "65535"},
                 {"ssh://gpu", URL_SSH, "", "gpu", ""},
                 {"ssh://me@example.org@gpu:22", URL_SSH, "me@example.org", "gpu", "22"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(url_parse(cases[i].text, &url, &error), CLS_OK);
        assert_int_equal(url.scheme, cases[i].scheme);
        assert_string_equal(url.user, cases[i].user);
        assert_string_equal(url.host, cases[i].host);
        assert_string_equal(url.port, cases[i].port);
    }
}

static void a_path_is_kept_whole_or_refused(void **state) {
    char text[200] = "unix:///a b";
    assert_int_equal(url_parse(text, &url, &error), CLS_OK);
    assert_string_equal(url.path.sun_path, "/a b");
    memset(text + 8, 'x', sizeof url.path.sun_path - 2);
    assert_int_equal(url_parse(text, &url, &error), CLS_OK);
    assert_string_equal(url.path.sun_path, text + 7);
    text[strlen(text)] = 'x';
    assert_int_equal(url_parse(text, &url, &error), CLS_E_ADDRESS);
    assert_error_says("too long");
}

static void each_mistake_is_named(void **state) {
    const char *const cases[][2] = {{"", "use unix:///path"},
                                    {"http://gpu", "use unix:///path"},
                                    {"unix://relative", "absolute"},
                                    {"tcp://", "host"},
                                    {"tcp://::1", "[brackets]"},
                                    {"tcp://[::1", "[brackets]"},
                                    {"tcp://gpu:", "port"},
                                    {"tcp://gpu:65536", "port"},
                                    {"tcp://gpu:80x", "follow"},
                                    {"tcp://me@gpu", "only ssh://"},
                                    {"ssh://-oOption", "host"},
                                    {"ssh://-l@gpu", "user"},
                                    {"ssh://a;b", "host"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(url_parse(cases[i][0], &url, &error), CLS_E_ADDRESS);
        assert_error_says(cases[i][1]);
    }
}

RUN_TESTS(TEST(hosts_ports_and_users_are_taken_apart), TEST(a_path_is_kept_whole_or_refused),
          TEST(each_mistake_is_named))
