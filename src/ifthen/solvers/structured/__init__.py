"""The closest product of tables under constraints on moments, which is not a convex problem.

    minimise D(Q || P) over Q(w) = c(w) * product of t[e] for the entries e that world w uses,
    where each row of t sums to 1, and log(left_i(m) / right_i(m)) = 0 (or >= 0) for the moments m = E_Q[f].

c is the product of the tables that stay as they are. A problem without a graph is one table with a single row.

`search` branches on the entries that are 0, and runs `descent` from seeded starts on each such face. Both work
on a `space`, which either lists its worlds (`listed`) or sums over them along a junction tree (`summed`).
"""
