"""What the page says of readings, divergences and the language's words, where they are used."""

READINGS = {
    "conditional": "“If A then C” sets Q(C | A), the chance of C supposing A.",
    "conjunction": "“If A then C” sets Q(A and C), the chance that both hold.",
    "material": "“If A then C” sets Q(not A or C), as in the truth table.",
}

DIVERGENCES = {
    "kl": "Closest by Kullback–Leibler, Σ Q log(Q/P). The usual choice.",
    "inverse-kl": "Closest by Σ P log(P/Q). An uncertain conditional leaves its antecedent alone.",
    "hellinger": "Closest by Σ (√Q − √P)², which lies between kl and inverse-kl.",
    "chi2": "Closest by Σ (Q − P)² / P. It may rule out worlds that no statement does.",
    "neyman": "Closest by Σ (Q − P)² / Q. An uncertain conditional makes its antecedent more likely.",
    "jensen-shannon": "Closest by the mean KL of P and Q from their average.",
}

WORDS = {
    "P": "`P(A)` is a probability in the prior, before anything is learned.",
    "Q": "`Q(A)` is a probability in the posterior: the closest beliefs that satisfy what is learned.",
    "let": "`let s = 0.5 in [0, 1]` makes a parameter, with a slider.",
    "event": "`event E = A and B` names an event.",
    "var": "`var Cloth: green, blue` declares a variable and its states.",
    "prior": '`prior "file"` takes a network or a table of rows as the prior; `prior uniform` knows nothing.',
    "learn": "`learn` gives something that the new beliefs must satisfy. All such lines of a stage hold at once.",
    "then": "`then learn` starts a further stage, from the beliefs that the last one left.",
    "targets": '`targets "census.csv"` learns every share in a table of targets.',
    "minor": "`minor premise with strength k` says how firmly the four inferences learn their second premise.",
    "observe": "`observe` enters a finding about one case. Bayes' rule applies it after all that is learned, "
    "and a saved network leaves it out.",
    "ask": "`ask Q(A | C)` adds an answer, and a curve.",
    "range": "`ask range Q(C)` gives the lowest and highest values that the statements allow.",
    "claim": "`claim Q(A) < P(A)` says something of every value of the parameters, to be proved or refuted.",
    "find": "`find` looks for values at which some conditions hold.",
    "assume": "`assume p > q` narrows the parameters for the claims.",
    "divergence": "The divergence says what “closest” means, as in `divergence hellinger`.",
    "reading": "The reading says which probability “if A then C” sets, as in `reading conjunction`.",
    "keep": "`keep structure` revises the tables and adds no arc. `keep weights within [0.5, 2]` bounds rows' weights.",
    "change": "`change only A, B` keeps the structure, and every table but these.",
    "compromise": "Under `compromise`, statements that clash give way, and all others hold exactly.",
    "strength": "With `strength` s, a probability moves the share s of the way from where it was to 1.",
    "probability": "`with probability x` sets the probability to x, whatever it was.",
    "confidence": "With `confidence` c, a statement is trusted in part: alone, it moves its quantity the share c of "
    "the way to its target. The miss is the value reached less the target.",
    "cases": "`from 40 cases` weighs a statement by its sample, against `prior worth 200 cases`.",
    "likelihood": "A `likelihood` multiplies the beliefs, as evidence does in Bayes' rule.",
    "by": "`by wave` makes a statement hold within each wave, and keeps the waves' shares.",
    "mean": "`mean(X)` is a mean under the posterior, over the rows in which X is not blank.",
    "MP": "`MP`, modus ponens: from “if A then C” and A, the new probability of C.",
    "DA": "`DA`, denying the antecedent: from “if A then C” and not A, the new probability of not C.",
    "AC": "`AC`, affirming the consequent: from “if A then C” and C, the new probability of A.",
    "MT": "`MT`, modus tollens: from “if A then C” and not C, the new probability of not A.",
}

PULL = "The pull says how hard a statement moved the beliefs. It is 0 for one that would hold anyway."
BAND = "The shaded band holds every value that the statements allow. An update picks one of them."
