/* Qt asks for the screen's colour profile through a function that aborts in Wine. Here there is no profile. */
__declspec(dllexport) void *OpenColorProfileW(void) { return 0; }
__declspec(dllexport) void *WcsCreateIccProfile(void) { return 0; }
__declspec(dllexport) int CloseColorProfile(void) { return 1; }
