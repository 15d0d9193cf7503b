/* Qt links to Windows' ICU for rare text encodings. This one knows none. */
__declspec(dllexport) int ucnv_countAvailable(void) { return 0; }

__declspec(dllexport) void *ucnv_open(const char *name, int *error)
{
    *error = 4; /* U_FILE_ACCESS_ERROR */
    return 0;
}
