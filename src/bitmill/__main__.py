from bitmill.cli import main

main()
