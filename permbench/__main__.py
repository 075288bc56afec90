from permbench.cli import main

main()
