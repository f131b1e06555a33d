"""The jobs, as Python functions. Each imports what it needs when it is called, so that `import lnrobust` is quick."""
