"""Many mixed operations through the real daemon: are its memory, threads and handles flat?"""
