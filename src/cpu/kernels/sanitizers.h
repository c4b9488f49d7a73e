// TREFOIL_IS_SANITIZED, for #if: whether this is compiled for AddressSanitizer or ThreadSanitizer.
#pragma once

#ifdef __clang__
#define TREFOIL_IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define TREFOIL_IS_SANITIZED (__SANITIZE_ADDRESS__ || __SANITIZE_THREAD__)
#endif
