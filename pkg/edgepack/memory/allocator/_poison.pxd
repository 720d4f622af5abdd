# Tells AddressSanitizer which bytes of our own pages nobody may touch. In any other build this is nothing.

cdef extern from * nogil:
    """
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    // Low addresses are offsets in a layout that is only being measured.
    #define edgepack_poison(at, n) ((at) >> 46 ? __asan_poison_memory_region((void*)(at), n) : (void)0)
    #define edgepack_unpoison(at, n) ((at) >> 46 ? __asan_unpoison_memory_region((void*)(at), n) : (void)0)
    #define EDGEPACK_RED_ZONE 32
    #else
    #define edgepack_poison(at, n) ((void)0)
    #define edgepack_unpoison(at, n) ((void)0)
    #define EDGEPACK_RED_ZONE 0
    #endif
    """
    void poison "edgepack_poison"(size_t address, size_t nbytes)
    void unpoison "edgepack_unpoison"(size_t address, size_t nbytes)
    const size_t RED_ZONE "EDGEPACK_RED_ZONE"
