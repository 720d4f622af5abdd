#include "cpu/encode.h"

namespace edgepack::cpu {
namespace {

template <class Sink>
void put_keys(Sink& sink, const u64* keys, u64 size, Ascending::Group* groups) {
  for (u64 i = 0; i < size; i += Ascending::kGroup) {
    auto group = put_group(sink, keys + i, lesser<u64>(size - i, Ascending::kGroup));
    if (groups) groups[i / Ascending::kGroup] = group;
  }
}

template <class Statistics, class... Codecs>
void add_statistics(std::vector<std::unique_ptr<Statistics>>& statistics, AnyCodec<Codecs...>) {
  statistics.reserve(sizeof...(Codecs));
  (statistics.emplace_back(Codecs::new_statistics()), ...);
}

template <class Statistics, class... Arguments>
std::vector<Coding> choices(const std::vector<std::unique_ptr<Statistics>>& statistics, Arguments... arguments) {
  std::vector<Coding> codings;
  for (const auto& each : statistics)
    if (auto coding = each->choose(arguments...)) codings.push_back(*coding);
  return codings;
}

}  // namespace

u64 measure_keys(const u64* keys, u64 size) {
  BitCounter counter;
  put_keys(counter, keys, size, nullptr);
  return counter.at / 64 + kPaddingWords;
}

u64 encode_keys(const u64* keys, u64 size, Ascending::Group* groups, u64* differences) {
  BitWriter writer(differences);
  put_keys(writer, keys, size, groups);
  return writer.at / 64;
}

std::vector<Coding> list_codecs() { return largest_codings(ListCodec{}); }
std::vector<Coding> column_codecs() { return largest_codings(ColumnCodec{}); }

ListCandidates::ListCandidates() { add_statistics(statistics_, ListCodec{}); }

void ListCandidates::add(const Rows& rows) {
  for (auto& each : statistics_) each->add(rows);
}

std::vector<Coding> ListCandidates::candidates(u32 targets) const { return choices(statistics_, targets); }

ColumnCandidates::ColumnCandidates() { add_statistics(statistics_, ColumnCodec{}); }

void ColumnCandidates::add(const Rows& rows, const u64* values) {
  for (auto& each : statistics_) each->add(rows, values);
}

std::vector<Coding> ColumnCandidates::candidates() const { return choices(statistics_); }

u64 encode_lists(const Coding& coding, const Rows& rows, u64* starts, u64* bits) {
  ListCodec codec;
  assign(codec, coding);
  return codec.visit([&](const auto& codec) { return codec.encode(rows, starts, bits); });
}

u64 encode_column(const Coding& coding, const Rows& rows, const u64* values, u64* starts, u64* bits) {
  ColumnCodec codec;
  assign(codec, coding);
  return codec.visit([&](const auto& codec) { return codec.encode(rows, values, starts, bits); });
}

// The writer takes the smallest coding, so the bound of the first codec, which stores anything, holds for all.

double most_list_bits(double nodes, double edges) { return ListCodec{}.held.first.most_bits(nodes, edges); }

double most_column_bits(double nodes, double edges, u32 width) {
  return ColumnCodec{}.held.first.most_bits(nodes, edges, width);
}

}  // namespace edgepack::cpu
