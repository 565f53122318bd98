#include <sharded/sparse/engine.hpp>
#include <sharded/sparse/sparse_engine.hpp>

namespace sharded {

std::string_view sparse_engine::name() const noexcept {
  return engine_->name();
}

}  // namespace sharded
