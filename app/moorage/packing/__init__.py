"""Vector packing: the quick model that proposes where pods go. It knows nothing of Kubernetes.

`problem` holds the types, and there are three ways in:

- `greedy.first_packing` fills `room` on free nodes, then buys the mix that `fluid` suggests.
- `search.search` alternates two methods. `descent` asks for one more pod or one of the `trades`,
  and has `overload` make it fit. `cover` packs a `part` anew from `patterns`, which it chooses
  with a `relaxation`.
- `bound.lower_bound` finds the cheapest mix of nodes that obeys the rules in `measures`.
"""
