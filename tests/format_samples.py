"""One small network in every format, and the comparison of two networks."""

from dataclasses import replace

import numpy as np

from ifthen.priors.network import Network
from ifthen.worlds.variables import Variable

WET = [[[0.8, 0.2], [0.9, 0.1], [0.99, 0.01]], [[0, 1], [0.6, 0.4], [0.9, 0.1]]]


def sprinkler(name="Sprinkler", state="low"):
    states = {"Rain": ("yes", "no"), name: ("off", state, "high"), "Wet": ("wet", "dry")}
    return Network(
        {variable: Variable(variable, states[variable]) for variable in states},
        {"Rain": (), name: (), "Wet": ("Rain", name)},
        {"Rain": np.array([0.2, 0.8]), name: np.array([0.5, 0.3, 0.2]), "Wet": np.array(WET)},
    )


def revised(network, rng, arcs):
    """Some rows changed and, with `arcs`, some arcs added, turned round and removed."""
    names, parents, tables = list(network.variables), dict(network.parents), dict(network.tables)
    order = rng.permutation(names).tolist()
    for name in names:
        if arcs:
            earlier = order[: order.index(name)]
            parents[name] = tuple(dict.fromkeys([*earlier[-1:], *(p for p in parents[name] if p in earlier)]))
        shape = [len(network.variables[member].states) for member in (*parents[name], name)]
        table = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
        if parents[name] == network.parents[name]:
            table = np.where(rng.random((*shape[:-1], 1)) < 0.5, table, tables[name])
        tables[name] = table
    return replace(network, parents=parents, tables=tables)


def assert_same(found, expected, tolerance=0):
    """The same names, arcs and tables, whatever the order of variables and of parents."""
    assert dict(found.variables) == dict(expected.variables)
    for name, parents in expected.parents.items():
        assert sorted(found.parents[name]) == sorted(parents)
        table = found.tables[name].transpose(*map(found.parents[name].index, parents), -1)
        assert table.dtype == np.float64
        assert abs(table - expected.tables[name]).max() <= tolerance, name


SAMPLES = {
    "bif": """\
// A lawn
network unknown { property author = "nobody"; }
variable Rain { type discrete [ 2 ] { yes, no }; }
variable Sprinkler { type discrete [ 3 ] { off, low, high }; }
variable Wet { type discrete [ 2 ] { wet, dry }; property position = (1, 2); }
/* The tables */
probability ( Rain ) {
  table 0.2, 0.8;
}
probability ( Sprinkler ) {
  table 0.5, 0.3, 0.2;
}
probability ( Wet | Rain, Sprinkler ) {
  (yes, off) 0.8, 0.2;
  (no, off) 0, 1;
  (yes, low) 0.9, 0.1;
  (no, low) 0.6, 0.4;
  (yes, high) 0.99, 0.01;
  (no, high) 0.9, 0.1;
}
""",
    "net": """\
net { node_size = (80 40); HR_Desc = "A lawn; 100% {made up}"; }
node Rain { label = "Rain?"; states = ("yes" "no"); }
node Sprinkler { states = ("off" "low" "high"); }
node Wet { states = (wet dry); }
potential (Rain) { data = (0.2 0.8); }
potential (Sprinkler |) { data = (0.5 0.3 0.2); }
potential (Wet | Rain Sprinkler)
{
  data = (((0.8 0.2) (0.9 0.1) (0.99 0.01))  % Rain=yes
          ((0 1) (0.6 0.4) (0.9 0.1)));      % Rain=no
  experience = ((1 1 1) (1 1 1));
}
""",
    "dne": """\
// ~->[DNET-1]->~
bnet Lawn {
comment = "A \\"lawn\\" // \\
  made up";
visual V1 { nodefont = font {shape = "Arial"; size = 9;}; };
node Rain { kind = NATURE; discrete = TRUE; states = (yes, no); parents = (); probs = (0.2, 0.8); };
node Sprinkler { states = (off, low, high); levels = (0, 1, 2); probs = (0.5, 0.3, 0.2); };
node Wet {
  states = (wet, dry);
  parents = (Rain, Sprinkler);
  probs = (((0.8, 0.2), (0.9, 0.1), (0.99, 0.01)),  // yes
           ((0, 1), (0.6, 0.4), (0.9, 0.1)));       // no ;
  visual V1 { center = (1, 2); };
  };
};
""",
    "xmlbif": """\
<?xml version="1.0" encoding="UTF-8"?>
<BIF VERSION="0.3"><NETWORK><NAME>Lawn</NAME>
  <VARIABLE TYPE="nature"><NAME>Rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
  <VARIABLE><NAME>Sprinkler</NAME><OUTCOME>off</OUTCOME><OUTCOME>low</OUTCOME><OUTCOME>high</OUTCOME></VARIABLE>
  <VARIABLE><NAME> Wet </NAME><OUTCOME>wet</OUTCOME><OUTCOME>dry</OUTCOME></VARIABLE>
  <DEFINITION><FOR>Rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
  <DEFINITION><FOR>Sprinkler</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
  <DEFINITION><FOR>Wet</FOR><GIVEN>Rain</GIVEN><GIVEN>Sprinkler</GIVEN>
    <TABLE>0.8 0.2 0.9 0.1 0.99 0.01 0 1 0.6 0.4 0.9 0.1</TABLE></DEFINITION>
</NETWORK></BIF>
""",
    "xdsl": """\
<?xml version="1.0" encoding="UTF-8"?>
<smile version="1.0" id="Lawn"><nodes>
  <cpt id="Rain"><state id="yes"/><state id="no"/><probabilities>0.2 0.8</probabilities></cpt>
  <cpt id="Sprinkler"><state id="off"/><state id="low"/><state id="high"/>
    <probabilities>0.5 0.3 0.2</probabilities></cpt>
  <cpt id="Wet"><state id="wet"/><state id="dry"/><parents>Rain Sprinkler</parents>
    <probabilities>0.8 0.2 0.9 0.1 0.99 0.01 0 1 0.6 0.4 0.9 0.1</probabilities></cpt>
</nodes><extensions><genie app="GeNIe"/></extensions></smile>
""",
    "uai": """\
c A lawn
BAYES
3
2 3 2
3
1 0
1 1
3 0 1 2

2  0.2 0.8  # rain
3  0.5 0.3 0.2
12
0.8 0.2 0.9 0.1 0.99 0.01
0 1 0.6 0.4 0.9 0.1
""",
}
