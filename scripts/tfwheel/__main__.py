from tfwheel.cli import main

main()
