// The calling thread cuts the text into blocks, any thread parses a block, and the calling thread
// accepts the blocks in file order. All that depends on the lines before a block happens then.

#include <sharded/io/assemble.hpp>
#include <sharded/io/host_memory.hpp>
#include <sharded/io/parse_entries.hpp>
#include <sharded/io/read_triplets.hpp>
#include <sharded/io/triangle_watch.hpp>

#include <algorithm>
#include <exception>
#include <future>
#include <list>
#include <span>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

/// Threads would not repay their start in a file of so few blocks.
constexpr std::size_t blocks_without_helpers = 4;

/// The resident memory of a thread: its stack, its blocks and its scratch.
constexpr double bytes_a_helper = 16 << 20;

/// Aligned so that threads that fill different blocks share no cache line.
template <sparse_value T>
struct alignas(128) entry_block {
  std::vector<char> buffer;
  std::string_view text;
  std::future<void> parsed;
  std::vector<triplet<T>> listed;
  std::size_t lines = 0;
  triangles used;
  triplet_run<T> stored;
  std::exception_ptr failure;
};

template <sparse_value T>
class entry_reader {
 public:
  entry_reader(line_reader& lines, const market_header& header, const read_options& options,
               thread_team& team)
      : lines_(&lines),
        header_(header),
        options_(&options),
        team_(&team),
        array_row_(top_of_column(0)),
        entries_(header, team.most_members()),
        watch_(header.entries) {}
  entry_reader(const entry_reader&) = delete;
  entry_reader& operator=(const entry_reader&) = delete;
  ~entry_reader() { team_->cancel(); }

  triplets<T> read_all(std::size_t block_bytes) && {
    require_room(header_.entries);
    if (options_->on_size) {
      options_->on_size({header_.shape, header_.entries, header_.size_line});
    }
    while (submit_block(block_bytes)) {
      // Two blocks a thread keep the helpers busy while this thread reads or parses.
      while (!pending_.empty() &&
             (pending_.size() >= (2 * team_->members()) - 1 || is_ready(pending_.front().parsed))) {
        accept_first();
      }
    }
    while (!pending_.empty()) {
      accept_first();
    }
    // No line is left, but this throws any fault that ended the text.
    if (!lines_->next() && done_ < header_.entries) {
      lines_->reject("the file is truncated: it ends after ", done_, " of the ", header_.entries,
                     " entries that line ", header_.size_line, " declares");
    }
    watch_.reject_mirrored_pairs(*lines_);
    return std::move(entries_);
  }

 private:
  [[nodiscard]] bool is_array() const { return header_.banner.format == market_format::array; }
  [[nodiscard]] bool is_mirrored() const {
    return header_.banner.symmetry != market_symmetry::general;
  }

  void require_room(std::size_t entries) const {
    const auto [rows, cols] = header_.shape;
    require_memory(lines_->where(header_.size_line),
                   concat("a ", rows, " x ", cols, " matrix of ", header_.entries, " entries"),
                   assembly_bytes<T>(rows, entries));
  }

  /// The list is freed before the matrix is allocated.
  void require_room_for_mirror_check(std::size_t stored) const {
    require_memory(lines_->where(header_.size_line),
                   concat("a symmetric file of ", header_.entries, " entries in both triangles"),
                   watch_.bytes() + (static_cast<double>(stored) * sizeof(triplet<T>)));
  }

  /// Helpers take only memory that the matrix cannot need.
  void add_helper() {
    if (team_->members() == team_->most_members() || out_of_room_) {
      return;
    }
    const double needed =
        assembly_bytes<T>(header_.shape.rows, header_.entries * (is_mirrored() ? 2 : 1)) +
        (static_cast<double>(header_.entries) *
         sort_bytes<T>)+(bytes_a_helper * static_cast<double>(team_->members()));
    out_of_room_ = needed > static_cast<double>(host_memory_limit());
    if (!out_of_room_) {
      team_->grow();
    }
  }

  /// False at the end of the text.
  bool submit_block(std::size_t block_bytes) {
    if (spare_.empty()) {
      spare_.emplace_back();
    }
    entry_block<T>& block = spare_.front();
    const std::span<char> raw = lines_->take_block(block.buffer, block_bytes);
    if (raw.empty()) {
      return false;
    }
    bytes_read_ += raw.size();
    if (bytes_read_ > blocks_without_helpers * block_bytes) {
      add_helper();
    }
    pending_.splice(pending_.end(), spare_, spare_.begin());
    block.parsed = team_->submit([this, &block, raw](std::size_t member) {
      block.text = unify_line_ends(raw);
      parse(block, member, 0, header_.entries);
    });
    return true;
  }

  /// The only part that helpers run.
  void parse(entry_block<T>& block, std::size_t member, std::size_t lines_before,
             std::size_t most) {
    block.listed.clear();
    block.failure = nullptr;
    line_reader lines(*lines_, block.text, lines_before);
    try {
      parse_entries(lines, header_, most, block.listed);
    } catch (const error&) {
      block.failure = std::current_exception();
      return;
    }
    block.lines = lines.line() - lines_before;
    if (!is_array()) {
      block.used = is_mirrored() ? triangles_of<T>(block.listed) : triangles{};
      block.stored = entries_.store(member, block.listed);
    }
  }

  void accept_first() {
    entry_block<T>& block = pending_.front();
    team_->wait(block.parsed);
    if (const std::size_t most = header_.entries - done_;
        block.failure || block.listed.size() > most) {
      // Only now is it known which line is the first at fault, and what its number is.
      parse(block, 0, lines_->line(), most);
    }
    if (is_array()) {
      place_in_array(block.listed);
      block.stored = entries_.store(0, block.listed);
    }
    report_progress(block.listed);
    if (block.failure) {
      std::rethrow_exception(block.failure);
    }
    line_reader lines(*lines_, block.text, lines_->line());
    if (!watch_.lists({}) && watch_.lists(block.used)) {
      require_room_for_mirror_check(entries_.size() + header_.entries - done_);
    }
    watch_.add(lines, block.listed, block.used, entries_);
    entries_.append(std::move(block.stored));
    done_ += block.listed.size();
    lines_->skip(block.lines);
    spare_.splice(spare_.begin(), pending_, pending_.begin());
  }

  /// Makes the reports that fall among the next entries, and checks that their mirror images fit.
  void report_progress(std::span<const triplet<T>> listed) const {
    constexpr std::size_t step = entries_between_reports;
    for (std::size_t count = step - (done_ % step);
         count <= listed.size() && done_ + count < header_.entries; count += step) {
      if (is_mirrored()) {
        const auto mirrors = std::ranges::count_if(
            listed.first(count), [](const triplet<T>& entry) { return entry.row != entry.col; });
        const std::size_t stored =
            entries_.size() + static_cast<std::size_t>(mirrors) + (header_.entries - done_);
        require_room(stored);
        if (watch_.lists({})) {
          require_room_for_mirror_check(stored);
        }
      }
      if (options_->on_progress) {
        options_->on_progress(done_ + count, header_.entries);
      }
    }
  }

  /// Arrays go down the columns, and skip what symmetry gives.
  [[nodiscard]] std::int32_t top_of_column(std::int32_t col) const {
    if (!is_mirrored()) {
      return 0;
    }
    return header_.banner.symmetry == market_symmetry::skew ? col + 1 : col;
  }

  void place_in_array(std::span<triplet<T>> listed) {
    for (triplet<T>& entry : listed) {
      entry.row = array_row_;
      entry.col = array_col_;
      if (static_cast<std::size_t>(++array_row_) == header_.shape.rows) {
        array_row_ = top_of_column(++array_col_);
      }
    }
  }

  line_reader* lines_;
  market_header header_;
  const read_options* options_;
  thread_team* team_;
  std::int32_t array_row_;
  std::int32_t array_col_ = 0;
  std::size_t bytes_read_ = 0;
  std::size_t done_ = 0;
  bool out_of_room_ = false;
  triplets<T> entries_;
  triangle_watch<T> watch_;
  std::list<entry_block<T>> pending_;  ///< In file order.
  std::list<entry_block<T>> spare_;
};

}  // namespace

template <sparse_value T>
triplets<T> read_triplets(line_reader& lines, const market_header& header,
                          const read_options& options, thread_team& team, std::size_t block_bytes) {
  return entry_reader<T>(lines, header, options, team).read_all(block_bytes);
}

template triplets<float> read_triplets(line_reader&, const market_header&, const read_options&,
                                       thread_team&, std::size_t);
template triplets<double> read_triplets(line_reader&, const market_header&, const read_options&,
                                        thread_team&, std::size_t);

}  // namespace sharded::detail
