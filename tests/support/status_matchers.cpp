#include "support/status_matchers.h"

#include <cstring>

namespace trefoil::test {

testing::AssertionResult succeeded(const Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status.message();
}

testing::AssertionResult refused(const Status& status, std::initializer_list<const char*> phrases) {
  if (status.ok()) return testing::AssertionFailure() << "it was accepted";
  for (const char* phrase : phrases) {
    if (std::strstr(status.message(), phrase) == nullptr) {
      return testing::AssertionFailure() << "no \"" << phrase << "\" in: " << status.message();
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace trefoil::test
