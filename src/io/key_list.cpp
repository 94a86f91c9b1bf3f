#include "rdbkit/io/key_list.h"

#include "rdbkit/base/limits.h"
#include "rdbkit/io/cursor.h"

namespace rdbkit::io {

void KeyList::add(std::uint64_t db, std::string_view key) {
  waiting_.append_le(db);
  waiting_.append_le(std::uint64_t{key.size()});
  waiting_.append(key);
  ++size_;
  if (waiting_.size() < limits::kMiB) return;
  if (!file_) file_ = spool_.create(Spool::Use::lasting);
  file_->append(waiting_.view());
  waiting_.clear();
}

void KeyList::for_each(const Handler& handler) const {
  Buffer window;
  for (const ByteRange& keys :
       {file_ ? ByteRange(*file_, 0, file_->end()) : ByteRange(), ByteRange(waiting_.view())}) {
    for (RangeCursor in(keys, window); !in.at_end();) {
      const auto db = in.fixed<std::uint64_t>();
      const auto size = in.fixed<std::uint64_t>();
      handler(db, {in.take(size), size});
    }
  }
}

}  // namespace rdbkit::io
