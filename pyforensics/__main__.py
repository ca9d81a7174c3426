from pyforensics.cli import main

main(prog_name="pyforensics")
