"""The pooled fit of sequential:kl, sampled by NumPyro's NUTS. It needs NumPyro and pandas, and nothing of ifthen.

Usage: python pooled_numpyro.py RATINGS.csv. Prints the posterior and the times as JSON.
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS


def model(person, item, inference, after, shares):
    with numpyro.plate("items", int(item.max()) + 1):
        a, p, q = (numpyro.sample(name, dist.Uniform(0, 1)) for name in "apq")
    mean = numpyro.sample("logit_mean", dist.Normal(0, 5))
    spread = numpyro.sample("logit_spread", dist.HalfNormal(5))
    with numpyro.plate("people", int(person.max()) + 1):
        z = numpyro.sample("z", dist.Normal(mean, spread))
    # The formulas run once for each person, item and phase, and not for each rating.
    s = jax.nn.sigmoid(z)[None, :, None] * jnp.arange(2)[:, None, None]
    r = p + s * (1 - p)
    weight = a * jnp.exp(r * jnp.log(p / r) - (1 - r) * jnp.log1p(-s))
    a = weight / (weight + 1 - a)
    c = a * r + (1 - a) * q
    values = jnp.stack([r, jnp.broadcast_to(1 - q, r.shape), a * r / c, (1 - a) * (1 - q) / (1 - c)])
    noise = numpyro.sample("noise_sd", dist.HalfNormal(1))
    numpyro.sample("ratings", dist.Normal(values[inference, after, person, item], noise), obs=shares)


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    codes = [pd.factorize(table[name])[0] for name in ("person", "item")]
    inference = table.inference.map(["MP", "DA", "AC", "MT"].index).to_numpy(int)
    after = (table.phase == "after").to_numpy(int) if "phase" in table else np.ones(len(table), int)
    sampler = MCMC(
        NUTS(model),
        num_warmup=1000,
        num_samples=1000,
        num_chains=4,
        chain_method="sequential",
        progress_bar=False,
    )
    start, cpu = time.perf_counter(), time.process_time()
    sampler.run(jax.random.PRNGKey(0), *codes, inference, after, table.response.to_numpy() / 100)
    draws = {name: np.asarray(each) for name, each in sampler.get_samples(group_by_chain=True).items()}
    found = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu}
    for name in ("logit_mean", "logit_spread", "noise_sd"):
        found[name] = np.quantile(draws[name], [0.5, 0.025, 0.975]).tolist()
        found[f"{name} effective draws"] = float(effective_sample_size(draws[name]))
    print(json.dumps(found))
