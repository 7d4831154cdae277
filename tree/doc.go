// Package tree is the vocabulary of Paddock's data: nodes, the operations that
// change them, and immutable views that read them.
//
// Nodes form a hierarchy under "/", like files, except that any node may hold
// both data and children. The rules are ZooKeeper's, with 64-bit counters.
//
// An [Op] only describes a step. The engine's Multi applies a list of them as
// one transaction: each sees the effects of those before it, all share one
// [Revision], and if one fails, none leaves a trace.
package tree
