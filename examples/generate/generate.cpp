// Continues a list of tokens with a language model. Turning text into tokens and back is a tokeniser's job.
//
//   generate_tokens MODEL.onnx NEW_TOKENS TOKEN...
#include <cstdio>
#include <cstdlib>

#include "decoder.h"

namespace {

trefoil::Status generate(const char* path, int count, std::vector<std::int64_t> tokens) {
  const trefoil::Result<trefoil::Context> context = trefoil::Context::create(trefoil::Backend::Cpu);
  if (!context.ok()) return context.status();
  const trefoil::Result<trefoil::Model> model = trefoil::Model::load(path);
  if (!model.ok()) return model.status();
  Decoder decoder;
  const std::int32_t length = static_cast<std::int32_t>(tokens.size()) + count;
  if (trefoil::Status status = decoder.configure(*context, *model, length); !status.ok()) return status;

  for (int i = 0; i < count; ++i) {
    const trefoil::Result<std::int64_t> next = decoder.next_after(tokens);
    if (!next.ok()) return next.status();
    std::printf("%lld\n", static_cast<long long>(*next));
    tokens = {*next};
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: generate_tokens MODEL.onnx NEW_TOKENS TOKEN...\n", stderr);
    return 2;
  }
  std::vector<std::int64_t> prompt;
  for (int i = 3; i < argc; ++i) prompt.push_back(std::atoll(argv[i]));
  trefoil::Status status = generate(argv[1], std::atoi(argv[2]), prompt);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
