/* Stands in for ZLUDA's nvcuda.dll, which imports the HIP runtime that it was built for. */
__declspec(dllimport) int hipInit(unsigned flags);
__declspec(dllexport) int cuInit(unsigned flags) { return hipInit(flags); }
