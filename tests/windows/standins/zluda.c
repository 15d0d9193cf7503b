/* Stands in for zluda.exe: runs what follows "--", and returns its exit code. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

int main(void) {
    wchar_t *command = wcsstr(GetCommandLineW(), L" -- ");
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION child;
    DWORD code;
    if (!command) return puts("ZLUDA 3.9.5") < 0;
    SetEnvironmentVariableW(L"THROUGH_ZLUDA", L"1");
    if (!CreateProcessW(NULL, command + 4, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) return 99;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
    return code;
}
