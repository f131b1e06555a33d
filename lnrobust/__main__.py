from lnrobust.cli import main

main()
