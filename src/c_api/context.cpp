#include "c_api/handles.h"

using trefoil::Context;
using trefoil::ContextOptions;
using trefoil::c_api::create;
using trefoil::c_api::null_error;
using trefoil::c_api::to_error;

trefoil_error* trefoil_context_create_reference(trefoil_context** context) {
  return create(context, [] { return Context::create_reference(); });
}

trefoil_error* trefoil_context_create_cpu(int32_t threads, trefoil_context** context) {
  ContextOptions options;
  options.threads = threads;
  return create(context, [&] { return Context::create_cpu(options); });
}

trefoil_error* trefoil_context_create_opencl(int32_t threads, const char* cache_directory, const char* tuning,
                                             trefoil_context** context) {
  return create(context, [&] {
    ContextOptions options;
    options.threads = threads;
    if (cache_directory != nullptr) options.cache_directory = cache_directory;
    if (tuning != nullptr) options.tuning = tuning;
    return Context::create_opencl(options);
  });
}

const char* trefoil_context_description(const trefoil_context* context) {
  return context != nullptr ? context->context.description() : "";
}

trefoil_error* trefoil_context_finish(const trefoil_context* context) {
  return context != nullptr ? to_error(context->context.finish()) : null_error("the context");
}

void* trefoil_context_queue(const trefoil_context* context) {
  return context != nullptr ? context->context.queue() : nullptr;
}

void trefoil_context_free(trefoil_context* context) { delete context; }
