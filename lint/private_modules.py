"""An import-linter contract: no package of imbtk imports another's `_module`."""

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        found = [
            f"{importer} -> {module}"
            for module in graph.find_descendants("imbtk")
            if module.rpartition(".")[2].startswith("_")
            for importer in graph.find_modules_that_directly_import(module)
            if not f"{importer}.".startswith(module.rpartition(".")[0] + ".")
        ]
        return ContractCheck(kept=not found, metadata={"imports": sorted(found)})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for line in check.metadata["imports"]:
            output.print_error(line)
