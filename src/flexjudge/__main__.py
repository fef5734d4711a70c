from flexjudge.cli import main

main()
