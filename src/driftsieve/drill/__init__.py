"""Attack drills on a Kafka topic. `driftsieve.evaluation.drill` has the attacks and the scoring."""
