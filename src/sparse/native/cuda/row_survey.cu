#include <sharded/detail/core/checks.hpp>

#include "sparse/native/cuda/plan_steps.cuh"
#include "sparse/native/cuda/row_survey.cuh"

#include <array>
#include <vector>

namespace sharded::detail::native {
namespace {

row_survey list_rows(const plan_steps& steps, std::size_t rows) {
  const auto twins = steps.allocate<bool>(rows);
  steps.for_each(rows, {twins.memory()}, mark_twin{steps.offsets(), steps.colinds(), twins.data()});
  const auto counts = steps.allocate<list_counts>(ceil_div(rows, list_section::section_rows));
  list_section list{
      .rows = rows, .offsets = steps.offsets(), .twins = twins.data(), .sections = counts.data()};
  steps.for_each(counts.size(), {twins.memory(), counts.memory()}, list);

  std::vector<list_counts> sections(counts.size());
  counts.download(sections, steps.from());
  row_survey survey{.ends = place_sections(sections)};
  if (survey.ends.entries != 0) {
    counts.upload(sections, steps.from());
    survey.runs = steps.allocate<entry_run>(survey.ends.runs[list_counts::twin_list]);
    survey.long_rows = steps.allocate<long_row>(survey.ends.long_rows);
    list.runs = survey.runs.data();
    list.long_rows = survey.long_rows.data();
    steps.for_each(
        counts.size(),
        {twins.memory(), counts.memory(), survey.runs.memory(), survey.long_rows.memory()}, list);
  }
  return survey;
}

grid_strides measure_strides(const plan_steps& steps, std::size_t rows) {
  std::array<grid_strides, sample_strides::samples> samples;
  const auto found = steps.allocate<grid_strides>(samples.size());
  steps.for_each(found.size(), {found.memory()},
                 sample_strides{rows, steps.offsets(), steps.colinds(), found.data()});
  found.download(samples, steps.from());
  return agreed_strides(samples);
}

}  // namespace

row_survey survey_rows(const shard_matrix& shard, const origin& from) {
  const plan_steps steps(shard, from);
  row_survey survey = list_rows(steps, shard.rows);
  survey.strides = measure_strides(steps, shard.rows);
  return survey;
}

}  // namespace sharded::detail::native
