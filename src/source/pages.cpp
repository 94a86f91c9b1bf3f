#include "pages.h"

namespace rdbkit::source {

std::expected<void, resp::Reply> for_each_page(
    net::Connection& server, const Pages& pages,
    const std::function<void(const std::vector<resp::Reply>&)>& handler) {
  const auto request = [&](std::string_view cursor) {
    std::vector<std::string_view> words = pages.command;
    words.push_back(cursor);
    words.append_range(pages.options);
    server.send(words);
    server.flush();
  };
  request("0");
  for (bool has_more = true; has_more;) {
    resp::Reply head = resp::read_reply_header(server);
    if (head.is_error()) return std::unexpected(std::move(head));
    if (head.kind != resp::Reply::Kind::array || head.number != 2)
      server.fail_reply(pages.command.front(), head);
    const std::string cursor = server.receive().text;
    has_more = cursor != "0";
    if (has_more && pages.leaves_link_alone) request(cursor);
    handler(server.receive().items);
    if (has_more && !pages.leaves_link_alone) request(cursor);
  }
  return {};
}

}  // namespace rdbkit::source
