// A pass that removes needless broadcasts from a small IR.
//
// A front end that cannot tell whether two dynamic shapes are equal puts a broadcast before every elementwise op.
// The pass states what the program needs of its sizes, and drops each broadcast that is proved to change nothing.
//
//     remove_broadcasts http://127.0.0.1:8642

#include <dimsolve/dimsolve.hpp>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace {

using dimsolve::DimExpr;
using Shape = std::vector<DimExpr>;

struct Node {
  std::string name;
  std::string op;  // input, concat (on the last axis), broadcast (its first operand, against its second) or add
  std::vector<std::string> operands;
  Shape shape;  // given for an input, inferred for the rest
};

using Program = std::vector<Node>;

// Fills in the shapes, and states what each node needs, labelled with its name. All ranks are equal here.
void InferShapes(Program& program, dimsolve::ConstraintsManager& manager) {
  std::map<std::string, Shape> shapes;
  dimsolve::Batch facts;
  for (Node& node : program) {
    const std::size_t rank = node.op == "input" ? 0 : shapes.at(node.operands[0]).size();
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const DimExpr &lhs = shapes.at(node.operands[0])[axis], &rhs = shapes.at(node.operands[1])[axis];
      if (node.op == "broadcast") {
        facts.AddBroadcastableCstr(lhs, rhs, node.name);
        node.shape.push_back(Broadcast(lhs, rhs));
      } else if (node.op == "concat" && axis + 1 == rank) {
        node.shape.push_back(lhs + rhs);
      } else {
        facts.AddEqCstr(lhs, rhs, node.name);
        node.shape.push_back(lhs);
      }
    }
    shapes[node.name] = node.shape;
  }
  manager.SendAtomic(facts);
}

bool SameShape(const Shape& lhs, const Shape& rhs, const dimsolve::ConstraintsManager& manager) {
  for (std::size_t axis = 0; axis < lhs.size(); ++axis) {
    if (!manager.IsEqual(lhs[axis], rhs[axis])) return false;
  }
  return true;
}

Program RemoveBroadcasts(const Program& program, const dimsolve::ConstraintsManager& manager) {
  Program kept;
  std::map<std::string, std::size_t> position;  // of the kept node that gives each value
  for (Node node : program) {
    for (std::string& operand : node.operands) operand = kept[position.at(operand)].name;
    if (node.op == "broadcast" && SameShape(kept[position.at(node.operands[0])].shape, node.shape, manager)) {
      position[node.name] = position.at(node.operands[0]);
    } else {
      position[node.name] = kept.size();
      kept.push_back(node);
    }
  }
  return kept;
}

void Print(const Program& program, const dimsolve::ConstraintsManager& manager) {
  for (const Node& node : program) {
    std::cout << node.name << " = " << node.op;
    for (const std::string& operand : node.operands) std::cout << " " << operand;
    for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
      std::cout << (axis == 0 ? " : [" : ", ") << manager.Resolve(node.shape[axis]).expr;
    }
    std::cout << "]\n";
  }
}

}  // namespace

int main(int argc, char** argv) try {
  dimsolve::ConstraintsManager manager{argc > 1 ? argv[1] : "http://127.0.0.1:8642"};
  const DimExpr batch{"batch"}, past{"past"}, seq{"seq"}, rows{"rows"}, total{"total"};
  Program program = {
      {"cache", "input", {}, {batch, past}},
      {"step", "input", {}, {batch, seq}},
      {"mask", "input", {}, {rows, total}},
      {"scores", "concat", {"cache", "step"}, {}},
      {"wide_scores", "broadcast", {"scores", "mask"}, {}},
      {"wide_mask", "broadcast", {"mask", "scores"}, {}},
      {"masked", "add", {"wide_scores", "wide_mask"}, {}},
  };
  manager.AddGTOneCstr(batch, "the batch is never a single row");
  manager.AddGTOneCstr(total, "the mask covers the cache and the step");

  InferShapes(program, manager);
  // wide_scores goes. wide_mask stays, because the mask may have one row.
  const Program optimized = RemoveBroadcasts(program, manager);
  Print(optimized, manager);
  std::cout << "removed " << program.size() - optimized.size() << " of 2 broadcasts\n";
} catch (const dimsolve::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
