from instrument.cli import main

main()
