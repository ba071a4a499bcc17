from atomics.cli import main

main()
