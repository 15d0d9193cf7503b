/* Stands in for python.exe: writes its arguments and environment to the file that %RECORD% names.
   The file is UTF-16, and each entry is a letter for its kind, the text, and a zero. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

static void entry(FILE *file, wchar_t kind, const wchar_t *text) {
    fwrite(&kind, sizeof kind, 1, file);
    fwrite(text, sizeof kind, wcslen(text) + 1, file);
}

int wmain(int count, wchar_t **arguments) {
    FILE *file = _wfopen(_wgetenv(L"RECORD"), L"ab");
    if (!file) return 1;
    for (int index = 1; index < count; index++) entry(file, L'A', arguments[index]);
    for (wchar_t *pair = GetEnvironmentStringsW(); *pair; pair += wcslen(pair) + 1) entry(file, L'E', pair);
    return fclose(file);
}
