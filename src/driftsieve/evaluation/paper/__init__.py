"""The experiments of Korycki and Krawczyk, "Adversarial Concept Drift Detection under Poisoning
Attacks for Robust Data Stream Mining". `experiment.run_paper` runs a `plan.Plan`.
"""
