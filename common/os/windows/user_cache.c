/* The files of the client's cache, and who may use files, on Windows. */
#include "common/os/user_cache.h"

#include "common/os/files.h"
#include "common/os/path.h"
#include "win32.h"

#include <aclapi.h>

struct account {
    TOKEN_USER token;
    char id[SECURITY_MAX_SID_SIZE];
};

/* Returns the user's id, which lies in `account`, or NULL with errno set. */
static PSID find_user(struct account *account) {
    HANDLE token;
    if (!win32_check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)))
        return NULL;
    bool is_found =
        win32_check(GetTokenInformation(token, TokenUser, account, sizeof *account, &(DWORD){0}));
    CloseHandle(token);
    return is_found ? account->token.User.Sid : NULL;
}

/* Administrators and the system can take any file, so to trust them gives nothing away. */
static bool is_trusted(PSID id) {
    struct account account;
    PSID user = find_user(&account);
    return IsWellKnownSid(id, WinBuiltinAdministratorsSid) ||
           IsWellKnownSid(id, WinLocalSystemSid) || IsWellKnownSid(id, WinCreatorOwnerRightsSid) ||
           (user && EqualSid(id, user));
}

/* Free `all` with LocalFree. It is NULL if the file cannot be looked at. */
struct security {
    PSECURITY_DESCRIPTOR all;
    PSID owner;
    ACL *list;
};

static struct security security_of(const char *path) {
    struct security found = {0};
    wchar_t *wide = win32_widen(path);
    if (wide && GetNamedSecurityInfoW(wide, SE_FILE_OBJECT,
                                      OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                                      &found.owner, NULL, &found.list, NULL, &found.all))
        found = (struct security){0};
    free(wide);
    return found;
}

bool files_share_owner(const char *path, const char *other) {
    struct security first = security_of(path), second = security_of(other);
    bool shares = first.owner && second.owner && EqualSid(first.owner, second.owner);
    LocalFree(first.all);
    LocalFree(second.all);
    return shares;
}

bool files_is_private_folder(const char *path) {
    struct security folder = security_of(path);
    bool is_private =
        folder.owner && folder.list && is_trusted(folder.owner) && !path_is_plain_file(path);
    for (DWORD i = 0; is_private && i < folder.list->AceCount; i++) {
        ACCESS_ALLOWED_ACE *entry;
        is_private =
            GetAce(folder.list, i, (void **)&entry) &&
            (entry->Header.AceType == ACCESS_DENIED_ACE_TYPE ||
             (entry->Header.AceType == ACCESS_ALLOWED_ACE_TYPE && is_trusted(&entry->SidStart)));
    }
    LocalFree(folder.all);
    return is_private;
}

/* It inherits nobody from the folder above. */
bool files_make_private_folder(const char *path) {
    struct account account;
    PSID user = find_user(&account);
    SECURITY_DESCRIPTOR descriptor;
    struct {
        ACL head;
        char entries[sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE];
    } list;
    wchar_t *wide = win32_widen(path);
    bool is_made =
        wide && user &&
        win32_check(
            InitializeAcl(&list.head, sizeof list, ACL_REVISION) &&
            AddAccessAllowedAceEx(&list.head, ACL_REVISION,
                                  OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE, FILE_ALL_ACCESS,
                                  user) &&
            InitializeSecurityDescriptor(&descriptor, SECURITY_DESCRIPTOR_REVISION) &&
            SetSecurityDescriptorDacl(&descriptor, TRUE, &list.head, FALSE) &&
            SetSecurityDescriptorControl(&descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED) &&
            CreateDirectoryW(wide,
                             &(SECURITY_ATTRIBUTES){sizeof(SECURITY_ATTRIBUTES), &descriptor}));
    free(wide);
    return is_made;
}

void files_find_caches(struct buffer *path) {
    const char *local = getenv("LOCALAPPDATA");
    if (local && path_is_absolute(local))
        buffer_printf(path, "%s", local);
}

bool user_cache_read(const char *path, struct buffer *bytes, size_t limit) {
    if (buffer_read_file(bytes, path, limit))
        return false;
    uv_fs_t request = {0};
    double now = (double)time(NULL);
    uv_fs_utime(NULL, &request, path, now, now, NULL);
    uv_fs_req_cleanup(&request);
    return true;
}
