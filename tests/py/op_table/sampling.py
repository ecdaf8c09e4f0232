"""Samplers have no reference values, so they are tested against their distributions."""

NP_RANDOM = """beta binomial chisquare choice exponential f gamma gumbel laplace logistic lognormal
multinomial multivariate_normal normal pareto permutation poisson power rand randint randn
random_sample rayleigh seed shuffle uniform weibull"""
NPX_RANDOM = "bernoulli categorical multinomial normal_n seed uniform_n"

TESTED_ELSEWHERE = dict.fromkeys(
    [
        *(f"np.random.{name}" for name in NP_RANDOM.split()),
        *(f"npx.random.{name}" for name in NPX_RANDOM.split()),
        "npx.scalar_poisson",
        "npx.tensor_poisson",
    ],
    "test_random_distributions.py",
)
