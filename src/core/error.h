// Failures are a literal summary, which is all that firmware keeps, and details that a host appends to it.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <initializer_list>
#include <string_view>
#include <type_traits>

/// Returns from the caller if `expression`, a Status, is a failure.
#define TREFOIL_TRY(expression)                                                           \
  do {                                                                                    \
    if (::trefoil::Status try_status = (expression); !try_status.ok()) return try_status; \
  } while (false)

/// Declares `name` as the value of `expression`, a Result, or returns its failure from the caller.
#define TREFOIL_LET(name, expression)                     \
  auto name##_result = (expression);                      \
  if (!name##_result.ok()) return name##_result.status(); \
  auto& name = *name##_result  // NOLINT(bugprone-macro-parentheses): a declaration

namespace trefoil {

#ifdef TREFOIL_FREESTANDING

template <class... Details>
Status failure(StatusCode code, const char* summary, const Details&... /*details*/) {
  return {code, summary};
}

#else

/// Anything that a message can quote.
struct Text {
  Text(const char* text) : value(text) {}
  Text(std::string_view text) : value(text) {}
  Text(std::string text) : value(std::move(text)) {}
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer> > >
  Text(Integer number) : value(std::to_string(number)) {}
  Text(double number);
  Text(DataType type) : value(to_string(type)) {}
  Text(const Dims& dims);
  Text(const QuantizationInfo& quantization);
  Text(const TensorInfo& info);

  std::string value;
};

std::string join(std::initializer_list<Text> parts);

template <class... Details>
[[gnu::cold, gnu::noinline]] Status failure(StatusCode code, const char* summary, const Details&... details) {
  return {code, join({summary, sizeof...(details) > 0 ? ": " : "", details...})};
}

/// Says where a failure happened. Success passes through.
Status within(std::string_view place, const Status& status);

#endif

template <class... Details>
Status invalid(const char* summary, const Details&... details) {
  return failure<std::decay_t<const Details>...>(StatusCode::InvalidArgument, summary, details...);
}

template <class... Details>
Status unsupported(const char* summary, const Details&... details) {
  return failure<std::decay_t<const Details>...>(StatusCode::Unsupported, summary, details...);
}

}  // namespace trefoil
