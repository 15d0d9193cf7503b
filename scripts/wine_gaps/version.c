/* Python copies files with kernel32's CopyFile2, which Wine 8 lacks. kernel32 cannot be replaced, but Python also
 * loads version.dll, so this one fills in Python's import. version.def passes its own functions on. */
#include <windows.h>

NTSTATUS NTAPI LdrRegisterDllNotification(ULONG flags, void *callback, void *context, void **cookie);

static HRESULT WINAPI copy_file(PCWSTR source, PCWSTR destination, void *options)
{
    return CopyFileW(source, destination, FALSE) ? S_OK : HRESULT_FROM_WIN32(GetLastError());
}

static void CALLBACK mend_python(void)
{
    BYTE *base = (BYTE *)GetModuleHandleA(PYTHON_DLL);
    if (!base)
        return;
    IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD imports = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress, old;
    for (IMAGE_IMPORT_DESCRIPTOR *library = (void *)(base + imports); library->Name; library++) {
        void **slot = (void **)(base + library->FirstThunk);
        for (ULONG_PTR *name = (void *)(base + library->OriginalFirstThunk); *name; name++, slot++)
            if (!IMAGE_SNAP_BY_ORDINAL(*name) && !strcmp(((IMAGE_IMPORT_BY_NAME *)(base + *name))->Name, "CopyFile2")) {
                VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &old);
                *slot = copy_file;
                VirtualProtect(slot, sizeof *slot, old, &old);
                return;
            }
    }
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved)
{
    HMODULE pinned;
    void *cookie;
    if (reason == DLL_PROCESS_ATTACH) {
        mend_python();
        /* A frozen program loads Python later. */
        GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, "version.dll", &pinned);
        LdrRegisterDllNotification(0, mend_python, NULL, &cookie);
    }
    return TRUE;
}
