// Writes many nodes quickly, in a form that some other writer defines.
//
// Like nodes differ only in their names and numbers. So the real writer, such as gSOAP, writes one specimen
// of each shape, with marks in the place of those values. Its text is cut at the marks, and each node of that
// shape fills the gaps. A node for which that cannot be done is given to the real writer itself.
#pragma once

#include <functional>
#include <unordered_map>
#include <variant>

#include "dynattrs/model/view.h"

namespace besd {

// One thread uses it at a time.
class NodeStencils {
 public:
  struct Form {
    std::function<std::string(const NodeView&)> write;
    // As `write` spells a number that need not be whole.
    void (*append_fraction)(std::string& text, double number);
  };

  explicit NodeStencils(Form form) : form_(std::move(form)) {}

  // Nodes of one hardware class must have descriptions that differ at most in memory and speed.
  void append(std::string& text, NodeView node, Count hardware_class);

 private:
  using Value = std::variant<Count, double, Time, std::string_view>;

  struct Stencil {
    struct Gap {
      std::string text_before;
      size_t value = 0;  // Its place among the node's.
    };
    std::vector<Gap> gaps;
    std::string ending;
  };

  void append_value(std::string& text, const Value& value) const;
  void take_apart(NodeView& node, Count hardware_class);
  std::optional<Stencil> cut_stencil(NodeView specimen) const;

  const Form form_;
  std::unordered_map<std::string, std::optional<Stencil>> by_shape_;
  // Of the node in hand.
  std::string shape_;
  std::vector<Value> values_;
};

}  // namespace besd
