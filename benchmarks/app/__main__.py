from benchmarks.app import main

main()
