// Nearly all of a large model's file is weights, and a network needs each of them only for as long as it takes to pack
// it. Reading the file whole would double the memory that the model takes. Mapping it would show later changes to the
// file, and raise SIGBUS once it is cut short, as it is while an updater copies over it.
//
// So a large file gets an *image*: anonymous memory of the file's size, whose pages cost nothing until they are
// written. A parser fetches the bytes that it is about to look at, and finds them at their offset in the file. It only
// steps over a large tensor, which stays a hole in the image:
//
//     file    | nodes | name | weights ............ | name | bias | name | weights ............ | outputs |
//     image   | nodes | name |                      | name | bias | name |                      | outputs |
//
// Such a tensor is read into memory of its own each time that its Contents are asked for. A small file is read whole
// and closed.
#pragma once

#include <vector>

#include "formats/open_file.h"
#include "graph/graph.h"

namespace trefoil {

/// A model's bytes while one thread parses them. The image and the Contents that it gives outlive it.
class ModelFile {
 public:
  using Bytes = Span<const std::byte>;

  /// For bytes that are all in memory.
  explicit ModelFile(Memory whole) : image_(std::move(whole)) {}
  /// For this part of a file.
  static Result<ModelFile> open(std::shared_ptr<const OpenFile> file, std::uint64_t offset, std::uint64_t bytes);

  /// Whether a tensor of this size is left in a large file.
  static bool is_large(Bytes tensor) { return tensor.size() > 64 << 10; }

  /// What has not been fetched reads as zeros. Each `part` below lies in it.
  const Memory& image() const { return image_; }
  Bytes bytes() const { return {image_.address().as(), image_.bytes}; }

  /// Reads what the image lacks of `part`. A failure is kept in `status`, so that a parser need only ask at its end.
  void fetch(Bytes part) {
    if (file_ != nullptr) fetch_pages(part);
  }
  const Status& status() const { return status_; }

  /// The contents of a tensor, at an address that is a multiple of `alignment`.
  Result<graph::Contents> contents(Bytes part, std::size_t alignment);

 private:
  std::size_t position(Bytes part) const { return part.data() - bytes().data(); }
  void fetch_pages(Bytes part);

  Memory image_;
  std::shared_ptr<const OpenFile> file_;  ///< null if the image is complete
  std::uint64_t offset_ = 0;              ///< of the image in the file
  std::vector<bool> is_fetched_;          ///< by page
  Status status_;
};

}  // namespace trefoil
