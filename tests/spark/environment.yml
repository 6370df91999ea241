# What Spark runs on, and what fetches the table formats' jars. ./dev test spark installs them on first use.
name: lechwe-spark
channels:
  - conda-forge
dependencies:
  - openjdk=17.0.18
  - maven=3.9.16
